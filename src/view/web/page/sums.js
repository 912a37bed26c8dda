// The figures of a selection: a range of time, some threads, running or waiting. Shares go by
// weight, and recursion counts once in a total, as in `sonde report`.

/**
 * @typedef {import("sonde/capture.js").Capture} Capture
 * @typedef {import("sonde/tree.js").Tree} Tree
 * @typedef {{from: number, to: number, threads: Set<number>, state: string}} Selection
 * @typedef {{func: number, weight: number, calls: number}} Edge
 */

/**
 * The first index at which a sorted column is at least `value`.
 * @param {ArrayLike<number>} column
 * @param {number} value
 */
export function lowerBound(column, value) {
	let low = 0;
	for (let high = column.length; low < high; ) {
		const middle = (low + high) >>> 1;
		if (column[middle] < value) low = middle + 1;
		else high = middle;
	}
	return low;
}

/**
 * The indexes of the selected moments.
 * @param {Capture} capture
 * @param {Selection} selection
 */
function select({ moments, entries, threads }, selection) {
	const first = lowerBound(moments.time, selection.from);
	const end = Math.max(first, lowerBound(moments.time, selection.to));
	const isWanted = threads.map((_, i) => !selection.threads.size || selection.threads.has(i));
	const unwanted = ["waiting", "running"].indexOf(selection.state);
	const selected = new Uint32Array(end - first);
	let count = 0;
	for (let i = first; i < end; i++) {
		if (
			moments.waiting[i] !== unwanted &&
			(!selection.threads.size || isWanted[entries.thread[moments.entry[i]]])
		)
			selected[count++] = i;
	}
	return selected.subarray(0, count);
}

/**
 * One quantity, by entry, by node and by function.
 * @param {Tree} tree
 * @param {Float64Array} ofEntry
 */
function spread(tree, ofEntry) {
	const nodeSelf = new Float64Array(tree.func.length);
	for (let entry = 0; entry < ofEntry.length; entry++)
		nodeSelf[tree.ofEntry[entry]] += ofEntry[entry];
	const nodeTotal = nodeSelf.slice();
	const self = new Float64Array(tree.rank.length);
	const total = new Float64Array(tree.rank.length);
	for (let node = nodeTotal.length - 1; node > 0; node--) {
		nodeTotal[tree.parent[node]] += nodeTotal[node];
		self[tree.func[node]] += nodeSelf[node];
		total[tree.func[node]] += tree.isOutermost[node] * nodeTotal[node];
	}
	return { ofEntry, nodeSelf, nodeTotal, self, total, all: nodeTotal[0] };
}

export class Sums {
	/**
	 * @param {Capture} capture
	 * @param {Tree} tree
	 * @param {Selection} selection
	 */
	constructor(capture, tree, selection) {
		const { moments, entries, totals } = capture;
		this.capture = capture;
		this.tree = tree;
		const selected = (this.moments = select(capture, selection));
		const weight = new Float64Array(entries.stack.length);
		const samples = weight.slice();
		for (let i = 0; i < selected.length; i++) {
			const moment = selected[i];
			const entry = moments.entry[moment];
			weight[entry] += moments.weight[moment];
			samples[entry] += moments.samples[moment];
		}
		this.weight = spread(tree, weight);
		this.samples = spread(tree, samples);
		this.calls = capture.measure.hasCalls ? spread(tree, entries.calls) : null;
		if (this.calls) {
			this.weight.total = this.samples.total = totals.total;
			this.calls.self = totals.calls;
		}
		// By function: its calls, the system calls below it, or else its own samples.
		this.counts = capture.measure.hasSyscalls
			? this.samples.total
			: (this.calls ?? this.samples).self;
	}

	/**
	 * The share of the samples that have a marked function in their stack.
	 * @param {boolean[]} marks
	 */
	shareOf(marks) {
		const { func, end } = this.tree;
		let weight = 0;
		for (let node = 1; node < func.length; node = marks[func[node]] ? end[node] : node + 1)
			weight += marks[func[node]] ? this.weight.nodeTotal[node] : 0;
		return weight / this.weight.all;
	}

	/**
	 * The direct callers or callees of a function, heaviest first.
	 * @param {number} func
	 * @param {"callers" | "callees"} side
	 */
	edges(func, side) {
		const edges = this.calls ? this.countedEdges(func, side) : this.sampledEdges(func, side);
		return [...edges.values()]
			.filter(edge => edge.weight || edge.calls)
			.sort((a, b) => b.weight - a.weight);
	}

	/** @type {(func: number, side: string) => Map<number, Edge>} */
	sampledEdges(func, side) {
		const { tree } = this;
		const { nodeTotal } = this.weight;
		/** @type {[number, number][]} the other function, and the node that was called */
		const calls = [];
		for (const node of tree.nodesOf(func)) {
			if (side === "callers" && tree.parent[node])
				calls.push([tree.func[tree.parent[node]], node]);
			for (
				let child = node + 1;
				side === "callees" && child < tree.end[node];
				child = tree.end[child]
			)
				calls.push([tree.func[child], child]);
		}
		const edges = new Map();
		const openUntil = new Map();
		for (const [other, node] of calls.sort((a, b) => a[1] - b[1])) {
			if (node >= (openUntil.get(other) ?? 0)) {
				openUntil.set(other, tree.end[node]);
				edgeTo(edges, other).weight += nodeTotal[node];
			}
		}
		return edges;
	}

	/** @type {(func: number, side: string) => Map<number, Edge>} */
	countedEdges(func, side) {
		const { arcs, places } = this.capture;
		const edges = new Map();
		/** @type {(place: number) => number} */
		const real = place =>
			places.outer[place] ? real(places.outer[place]) : places.func[place];
		const [near, far] =
			side === "callers" ? [arcs.callee, arcs.site] : [arcs.site, arcs.callee];
		for (let i = 0; i < near.length; i++) {
			if (real(near[i]) !== func) continue;
			const edge = edgeTo(edges, real(far[i]));
			edge.weight += edge.func === func ? 0 : arcs.weight[i];
			edge.calls += arcs.calls[i];
		}
		return edges;
	}
}

/** @type {(edges: Map<number, Edge>, func: number) => Edge} */
function edgeTo(edges, func) {
	const edge = edges.get(func) ?? { func, weight: 0, calls: 0 };
	edges.set(func, edge);
	return edge;
}
