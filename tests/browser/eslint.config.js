// For all the project's JavaScript. Paths are from the top of the tree, where `make lint-js` runs.

import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/node_modules/"] },
  js.configs.recommended,
  {
    rules: {
      curly: ["error", "multi-line"],
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["src/web/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      // Names from profiles must never be read as markup.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
      ],
      // What src/pages/html.c needs to join modules into a page.
      "no-restricted-syntax": [
        "error",
        "ExportDefaultDeclaration",
        "ExportNamedDeclaration[declaration=null]",
        "ImportDeclaration[source.value!=/^\\.\\u002F\\w+\\.js$/]",
        "ImportDefaultSpecifier",
        "ImportNamespaceSpecifier",
      ],
    },
  },
  // Tests pass functions to the browser, so they use its names too.
  { ignores: ["src/web/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
