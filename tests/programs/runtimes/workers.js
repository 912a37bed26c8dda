// Runs workers one after another. Their scripts differ only in a number, so V8 generates the same
// code for each, and at the same addresses.
const { Worker } = require("worker_threads");

function start(id) {
	const source = `function inner_${id}(n) { let x = 1; while (n--) x = x * 31 % 1000003; return x }
		function outer_${id}() { for (let i = 0; i < 100; i++) globalThis.result = inner_${id}(200000) }
		outer_${id}()`;
	if (id < 6) new Worker(source, { eval: true }).on("exit", () => start(id + 1));
}

start(0);
