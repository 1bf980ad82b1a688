import js from '@eslint/js'
import hooks from 'eslint-plugin-react-hooks'
import globals from 'globals'
import ts from 'typescript-eslint'

const forbidImports = (regex, message) => ({ 'no-restricted-imports': ['error', { patterns: [{ regex, message }] }] })

export default ts.config(
  { ignores: ['dist', '.cache', '.stryker-tmp'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }] } },
  {
    files: ['{agents,reconcilers,controller}/**/*.{ts,tsx}'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-non-null-assertion': 'error',
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
      // neverthrow's safeTry takes a generator, also where it has nothing to yield.
      'require-yield': 'off',
    },
  },
  {
    files: ['controller/web/client/**/*.{ts,tsx}'],
    plugins: { hooks },
    rules: {
      'hooks/rules-of-hooks': 'error',
      'hooks/exhaustive-deps': 'error',
      'no-restricted-syntax': [
        'error',
        { selector: '[name=/^(dangerouslySetI|i)nnerHTML$/]', message: 'Text from outside stays text.' },
      ],
    },
  },
  {
    files: ['reconcilers/**/*.ts'],
    rules: {
      ...forbidImports(
        '^(?!\\.|neverthrow$|fastest-levenshtein$|typebox$|node:crypto$)',
        'reconcilers/ is pure, and imports no module that does I/O.',
      ),
      'no-restricted-globals': [
        'error',
        ...['Date', 'performance', 'process', 'crypto', 'fetch', 'console', 'setTimeout', 'setInterval', 'globalThis'],
      ],
      'no-restricted-properties': ['error', { object: 'Math', property: 'random' }],
      'no-restricted-syntax': [
        'error',
        'ImportExpression',
        'AwaitExpression',
        "ImportDeclaration[source.value='node:crypto'] > :not(Literal, ImportSpecifier[imported.name='hash'])",
      ],
    },
  },
)
