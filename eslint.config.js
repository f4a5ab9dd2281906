import { dirname, join, relative, resolve } from 'node:path';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

/** A folder of `src` may import only those that come after it. Those in one row may not import each other. */
const LAYERS = [
  ['cli'],
  ['webhook', 'controller'],
  ['observe'],
  ['handover', 'inject'],
  ['fence'],
  ['removal'],
  ['holder'],
  ['cluster'],
  ['version.ts'],
  ['model'],
];

/** Code that does no I/O: the model, the `rules` folder of each subject, and the machine. */
const PURE = /^(model\/|.*\/rules\/|handover\/machine\.ts)/;
const PURE_PACKAGES = ['yaml', 'zod'];

const SOURCE = join(import.meta.dirname, 'src');
const folderOf = (path) => path.split('/')[0];
const depthOf = (path) => LAYERS.findIndex((row) => row.includes(folderOf(path)));

/** Allows an import only if `allows(the file, what it imports)`. Paths are from `src`, and a package keeps its name. */
const importsOnly = (allows, message) => ({
  create: (context) => ({
    'ImportDeclaration, ImportExpression, ExportNamedDeclaration[source], ExportAllDeclaration'({ source }) {
      const name = String(source.value);
      const path = name.startsWith('.')
        ? relative(SOURCE, resolve(dirname(context.filename), name))
        : undefined;
      if (!allows(relative(SOURCE, context.filename), { name, path }))
        context.report({ node: source, message });
    },
  }),
});
const layers = {
  rules: {
    down: importsOnly(
      (file, { path }) =>
        !path || folderOf(path) === folderOf(file) || (depthOf(file) >= 0 && depthOf(path) > depthOf(file)),
      'Imports only go down. The order of the folders is in eslint.config.js.',
    ),
    pure: importsOnly(
      (file, { name, path }) => !PURE.test(file) || (path ? PURE.test(path) : PURE_PACKAGES.includes(name)),
      'Pure code may import only other pure code.',
    ),
  },
};

export default defineConfig(
  { ignores: ['dist', 'target', '**/testdata'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: ['error', 'smart'] } },
  {
    files: ['src/**/*.ts', 'release/**/*.ts', 'manifests/*.ts'],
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
  { files: ['src/**'], plugins: { layers }, rules: { 'layers/down': 'error', 'layers/pure': 'error' } },
  { files: ['**/*.test.ts'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
);
