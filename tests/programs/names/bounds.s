// Symbols with and without sizes. Each `.skip 16` is one case of the test, in order.
	.text
	.globl sized
	.type sized, %function
sized:	.skip 16
label:	.skip 16
	.size sized, 32
	.skip 16
unsized:
	.skip 16
"$x":	.skip 16
	.type outer, %function
outer:	.skip 16
	.type inner, %function
inner:	.skip 16
	.size inner, 16
	.skip 16
	.size outer, 48
last:	.skip 16

	.section .beyond, "ax"
	.skip 16
