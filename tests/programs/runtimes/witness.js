// Calls getppid() from many stacks, in each tier of V8, and prints those stacks as V8 reports them.
const vm = require("vm");

Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (_, sites) => sites;
const stacks = [];

function witness() {
	const sites = new Error().stack.slice(1).filter(site => site.getLineNumber() !== null);
	stacks.push(sites.map(site => [site.getFileName() ?? null, site.getLineNumber()]));
	return process.ppid;
}

// Lines end in every way that JavaScript allows, and the characters take two bytes each.
const source = "// 三\r\n\r\u2028\u2029(function (call) {\r\n\treturn call() + 1;\n})";
const through = vm.runInThisContext(source, { filename: "other.js", lineOffset: 10 });

class Base {
	constructor(next) {
		this.value = next();
	}
}

class Derived extends Base {
	get twice() {
		return 2 * this.value;
	}
}

let isWatched = false;
let isChanged = false;
const settings = { step: 1 };

function leaf() {
	if (!isWatched) return 1;
	// This invalidates the optimised code of the callers while they are on the stack.
	if (isChanged) settings.step += 0.5;
	return witness();
}

function small(x) {
	const before = settings.step;
	return before + through(leaf) + x;
}

function large() {
	let sum = small(1);
	sum += [1].map(small)[0];
	sum += new Derived(leaf).twice;
	return sum;
}

for (let round = 0; round < 16; round++) {
	for (let i = 0; i < 2 ** round; i++) large();
	isWatched = true;
	isChanged = round === 15;
	large();
	isWatched = false;
}
console.log(JSON.stringify(stacks));
