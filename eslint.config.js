import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

/** Forbids imports of the named folders of src, and of the given packages. */
const mayNotImport = (folders, packages = []) => ({
  '@typescript-eslint/no-restricted-imports': [
    'error',
    { patterns: [{ regex: `^(\\.\\./)+(${folders.join('|')})/` }, ...packages.map((regex) => ({ regex }))] },
  ],
});
const outer = ['cli', 'controller', 'webhook', 'diagnose'];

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
  // Dependencies point inwards.
  { files: ['src/**'], ignores: ['src/cli/**'], rules: mayNotImport(outer) },
  {
    files: ['src/core/**'],
    rules: mayNotImport([...outer, 'kube', 'config', 'certs', 'manifest', 'telemetry'], ['^[^.]']),
  },
  { files: ['**/*.test.ts'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
);
