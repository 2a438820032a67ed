// The linter is installed with the end-to-end tests.
import js from "../../../clients/e2e/node_modules/@eslint/js/src/index.js";

export default [js.configs.recommended, { languageOptions: { sourceType: "script" } }];
