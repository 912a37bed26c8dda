// Runs each kind of JavaScript frame for argv[2] milliseconds of CPU time. Every function has only
// the callers that test_node.py lists, and a comment with its name marks its hot line.
const v8 = require("v8");
const vm = require("vm");
const zlib = require("zlib");
const { Worker, isMainThread, workerData } = require("worker_threads");

const budget = 1000 * (isMainThread ? Number(process.argv[2]) : workerData);

function repeat(work) {
	const start = process.cpuUsage();
	for (let used = 0; used < budget; ) {
		globalThis.result = work(); // or the compiler would drop the work
		const { user, system } = process.cpuUsage(start);
		used = user + system;
	}
}

class Pricing {
	applyRules(x) {
		for (let i = 0; i < 3000; i++) x = (x * 31 + i) % 1000003; // applyRules
		return x;
	}
}

function priceBasket() {
	let x = 1;
	for (let i = 0; i < 100; i++) x = new Pricing().applyRules(x);
	return x;
}

const named = {};
named.größe_三 = function () {
	let x = 1;
	for (let i = 0; i < 100000; i++) x = (x * 31 + i) % 1000003; // named.größe_三
	return x;
};

// Short functions, which spend much of their time without a frame.
const leftLeaf = x => x + 1;
const rightLeaf = (...all) => all.length;
const left = (x, leaf) => leaf(x, 1, 2) + 1;
const right = (x, leaf) => leaf.apply(null, [x, x]) + 1;
const sides = [left, right];
const leaves = [leftLeaf, rightLeaf];

function alternate() {
	for (let i = 0; i < 20000; i++) sides[i & 1](i, leaves[i & 1], 0, 0);
}

// The closures die young, and the two kinds take turns at the same addresses.
function makeOdd(kept) {
	const odd = n => new Array(n).fill(kept).length;
	return odd(40);
}

function makeEven(kept) {
	const even = n => new Array(n).fill(kept).length;
	return even(40);
}

function churn() {
	const kept = [];
	for (let i = 0; i < 5000; i++) kept.push({ size: i & 1 ? makeOdd(kept) : makeEven(kept) });
}

function compare(a, b) {
	for (let i = 0; i < 200; i++) a = (a * 31 + i) % 1000003; // compare
	return a - b;
}

function sortInBuiltin() {
	Array.from(new Int32Array(200).keys()).sort(compare);
}

function* produce() {
	for (let x = 1; ; yield x) for (let i = 0; i < 9000; i++) x = (x * 31 + i) % 1000003; // produce
}

function consume() {
	return produce().next().value;
}

function match() {
	/(a|b)*c\d/.test("ab".repeat(200));
}

function compress() {
	zlib.deflateSync(Buffer.from(`${repeat}`.repeat(2000)));
}

// The export counts down from its argument, and then calls the import.
const wasm = new WebAssembly.Module(
	Buffer.from(
		"0061736d01000000" +
			"01080260000060017f00" +
			"020701016101620000" +
			"03020101" +
			"07050101630001" +
			"0a12011000" +
			"0340200041016b22000d000b10000b",
		"hex",
	),
);
const { exports: counter } = new WebAssembly.Instance(wasm, { a: { b: calledFromWasm } });

function calledFromWasm() {
	let x = 1;
	for (let i = 0; i < 30000; i++) x = (x * 31 + i) % 1000003; // calledFromWasm
	globalThis.result = x;
}

function callWasm() {
	counter.c(300000);
}

function bottom() {
	let x = 1;
	for (let i = 0; i < 300000; i++) x = (x * 31 + i) % 1000003; // bottom
	return x;
}

function descend(depth = 300) {
	return depth ? descend(depth - 1) + 1 : bottom();
}

v8.setFlagsFromString("--expose-gc");
v8.setFlagsFromString("--allow-natives-syntax");
const collect = vm.runInNewContext("gc");
const optimize = new Function(
	"f",
	"%PrepareFunctionForOptimization(f); f(9); f(9); %OptimizeFunctionOnNextCall(f)",
);

// Each script takes the addresses of the one before, which a full collection has freed.
let made = 0;
function regenerate() {
	const id = made++ + 1000;
	const source = `function inner_${id}(n) { let x = 1; while (n--) x = x * 31 % 1000003; return x }
		return function outer_${id}(n) { return inner_${id}(n) + 1 }`;
	const outer = vm.compileFunction(source, [], { filename: `made_${id}.js` })();
	if (id & 1) optimize(outer);
	outer(200000);
	collect();
}

function inWorker() {
	let x = 1;
	for (let i = 0; i < 100000; i++) x = (x * 31 + i) % 1000003; // inWorker
	return x;
}

if (isMainThread) {
	const all = [priceBasket, named.größe_三, alternate, churn, sortInBuiltin, consume, match];
	for (const work of [...all, compress, callWasm, descend]) repeat(work);
	new Worker(__filename, { workerData: budget / 1000 }).on("exit", () => {
		console.log("done");
		repeat(regenerate);
	});
} else {
	repeat(inWorker);
	setTimeout(() => {}, 50); // its code must outlast sonde's reading of the last samples
}
