// The linter is installed with the end-to-end tests.
export { default } from "../../../clients/e2e/eslint.config.js";
