// Input for the Node workload: objects, sorting, regular expressions and JSON.
const rows = Array.from({ length: 120000 }, (_, id) => ({
	id,
	name: `item-${(id * 7919) % 100003}`,
	tags: [id % 7, id % 11],
}));
let total = 0;
for (let round = 0; round < 12; round++) {
	const text = JSON.stringify([...rows].sort((a, b) => (a.name < b.name ? -1 : 1)));
	total += text.match(/item-\d*7\b/g).length + JSON.parse(text).length;
}
console.log(total);
