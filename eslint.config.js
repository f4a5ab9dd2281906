import { dirname, resolve } from 'node:path';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

/** Code that does no I/O: the shared objects, and the `rules` folder of each subject. */
const PURE = /\/src\/(model|.*\/rules)\//;

/** Allows a file only the imports for which `allows(resolved path or package)` is true. */
const importsOnly = (allows, message) => ({
  create: (context) => ({
    'ImportDeclaration, ImportExpression, ExportNamedDeclaration[source], ExportAllDeclaration'({ source }) {
      const name = String(source.value);
      if (!allows(name.startsWith('.') ? resolve(dirname(context.filename), name) : name))
        context.report({ node: source, message });
    },
  }),
});
const layers = {
  rules: {
    pure: importsOnly((target) => PURE.test(target), 'Pure code may import only other pure code.'),
    'no-cli': importsOnly((target) => !target.includes('/src/cli/'), 'Only the CLI may import the CLI.'),
  },
};

export default defineConfig(
  { ignores: ['dist', '**/testdata'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: ['error', 'smart'] } },
  {
    files: ['src/**/*.ts', 'release/**/*.ts'],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      complexity: ['error', { max: 14, variant: 'modified' }],
      'max-depth': ['error', 3],
      'max-params': ['error', 4],
      'max-statements': ['error', 20],
      'max-lines': ['error', 270],
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    },
  },
  { plugins: { layers } },
  { files: ['src/**'], ignores: ['src/cli/**'], rules: { 'layers/no-cli': 'error' } },
  { files: ['src/model/**', 'src/**/rules/**'], rules: { 'layers/pure': 'error' } },
  { files: ['**/*.test.ts'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
);
