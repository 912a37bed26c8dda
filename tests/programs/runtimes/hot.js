// Spends its time in compiled JavaScript that a native function calls back.
const vm = require("vm");

function inner(n) {
	let x = 1;
	for (let i = 0; i < n; i++) x = (x * 31 + i) | 0;
	return x;
}

function middle() {
	let sum = 0;
	for (let i = 0; i < 50; i++) sum += inner(20000);
	return sum;
}

function outer() {
	const script = new vm.Script("middle()");
	const start = process.cpuUsage();
	while (process.cpuUsage(start).user < 500000) script.runInThisContext();
}

globalThis.middle = middle;
outer();
console.log(process.pid);
