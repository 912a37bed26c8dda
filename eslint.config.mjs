import js from "@eslint/js";

export default [
	js.configs.recommended,
	{
		rules: {
			"no-undef": "off", // tsc knows the browser's names
			"no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
			eqeqeq: "error",
			"no-eval": "error",
			"one-var": ["error", "never"],
			"no-var": "error",
			"prefer-const": ["error", { destructuring: "all" }],
			// Names and source text come from the target, and must never be parsed as markup.
			"no-restricted-properties": [
				"error",
				...["innerHTML", "outerHTML", "insertAdjacentHTML"].map(property => ({ property })),
			],
		},
	},
];
