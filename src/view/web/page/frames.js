// The trees that the views show. A frame's children are computed when first needed. Each frame
// stands for some nodes of the tree of calls.

/**
 * @typedef {import("sonde/sums.js").Sums} Sums
 *
 * @typedef {object} Frame
 * @property {Frame | null} parent
 * @property {number} func 0 at the root of all
 * @property {number} weight
 * @property {number} self
 * @property {number} samples
 * @property {number} calls
 * @property {() => Frame[]} children
 */

/** @implements {Frame} */
class LazyFrame {
	/**
	 * @param {Sums} sums
	 * @param {LazyFrame | null} parent
	 * @param {number} func
	 */
	constructor(sums, parent, func) {
		this.sums = sums;
		this.parent = parent;
		this.func = func;
		this.weight = this.self = this.samples = this.calls = 0;
		/** @type {number[]} */
		this.nodes = [];
		/** @type {LazyFrame[] | null} */
		this.cachedChildren = null;
	}

	// By name, so that frames stay where they are when the selection changes.
	get rank() {
		return this.sums.tree.rank[this.func];
	}

	/** @param {(func: number) => any} _childFor */
	expand(_childFor) {}

	/** @returns {Frame[]} */
	children() {
		if (!this.cachedChildren) {
			const Type = /** @type {typeof LazyFrame} */ (this.constructor);
			/** @type {Map<number, LazyFrame>} */
			const children = new Map();
			this.expand(
				func =>
					children.get(func) ??
					children.set(func, new Type(this.sums, this, func)).get(func),
			);
			this.cachedChildren = [...children.values()].sort((a, b) => a.rank - b.rank);
		}
		return this.cachedChildren;
	}
}

// A frame whose children are the functions that it calls.
class Callee extends LazyFrame {
	/** @param {number} node */
	add(node) {
		const { weight, samples, calls } = this.sums;
		this.nodes.push(node);
		this.weight += weight.nodeTotal[node];
		this.self += weight.nodeSelf[node];
		this.samples += samples.nodeTotal[node];
		this.calls += calls?.nodeSelf[node] ?? 0;
		return this;
	}

	/** @param {(func: number) => Callee} childFor */
	expand(childFor) {
		const {
			tree: { func, end },
			samples,
		} = this.sums;
		for (const node of this.nodes) {
			for (let child = node + 1; child < end[node]; child = end[child]) {
				if (samples.nodeTotal[child]) childFor(func[child]).add(child);
			}
		}
	}
}

// A frame whose children are its callers. Its `nodes` are pairs: the node that was running, and the
// ancestor of that node that this frame stands for.
class Caller extends LazyFrame {
	get rank() {
		return -this.weight;
	}

	/** @type {(running: number, reached: number) => void} */
	add(running, reached) {
		this.nodes.push(running, reached);
		this.weight += this.sums.weight.nodeSelf[running];
		this.samples += this.sums.samples.nodeSelf[running];
		this.self = running === reached ? this.weight : 0;
	}

	/** @param {(func: number) => Caller} childFor */
	expand(childFor) {
		const {
			tree: { func, parent },
			samples,
		} = this.sums;
		for (let node = 1; !this.parent && node < func.length; node++) {
			if (samples.nodeSelf[node]) childFor(func[node]).add(node, node);
		}
		for (let i = 0; i < this.nodes.length; i += 2) {
			const caller = parent[this.nodes[i + 1]];
			if (caller) childFor(func[caller]).add(this.nodes[i], caller);
		}
	}
}

/** @type {(sums: Sums) => Frame} */
export const topDown = sums => new Callee(sums, null, 0).add(0);

/** @type {(sums: Sums) => Frame} */
export const inverted = sums =>
	Object.assign(new Caller(sums, null, 0), {
		weight: sums.weight.all,
		samples: sums.samples.all,
	});

/** @type {(sums: Sums, func: number) => Frame} */
export function descendants(sums, func) {
	const root = new Callee(sums, null, func);
	for (const node of sums.tree.nodesOf(func)) {
		if (sums.tree.isOutermost[node]) root.add(node);
	}
	return root;
}

/**
 * A frame's address, for the URL.
 * @param {Frame} frame
 */
export function pathOf(frame) {
	const funcs = [];
	for (; frame.parent; frame = frame.parent) funcs.push(frame.func);
	return funcs.reverse().join(".");
}

/**
 * Follows a path for as far as it exists.
 * @type {(root: Frame, path: string) => Frame}
 */
export function frameAt(root, path) {
	let frame = root;
	for (const func of path ? path.split(".").map(Number) : []) {
		const child = frame.children().find(candidate => candidate.func === func);
		if (!child) break;
		frame = child;
	}
	return frame;
}
