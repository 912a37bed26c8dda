"""Writes seeded x86-64 programs that mix every kind of branch with the operands that a translator
has to rewrite. Each prints a hash of its registers, flags and red zone, and needs no library."""

import random

from support.harness import run

REGISTERS = ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "r8", "r9", "r10", "r11", "r11",
             "r12", "r13", "r14"]
CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()
FUNCTIONS = 8


class Writer:
    def __init__(self, seed, syscalls):
        self.syscall = "syscall" if syscalls else "nop"
        self.random = random.Random(seed)
        self.labels = 0

    def label(self):
        self.labels += 1
        return f".L{self.labels}"

    def plain(self):
        pick = self.random.choice
        a, b = pick(REGISTERS), pick(REGISTERS)
        word = f"data+{8 * self.random.randrange(8)}(%rip)"
        return pick([
            f"add %{a}, %{b}", f"adc %{a}, %{b}", f"sbb ${pick([1, 77777])}, %{a}",
            f"rcl $1, %{a}", f"xchg %{a}, %{b}", f"lea 3(%{a},%{b},4), %{a}", f"bswap %{a}",
            f"cmov{pick(CONDITIONS)} %{a}, %{b}", f"add {word}, %{a}", f"sub %{a}, {word}",
            f"addq $12345, {word}", f"lock cmpxchg %{a}, {word}", f"lea {word}, %{a}",
            f"movq {word}, %xmm1; paddq %xmm1, %xmm2; movq %xmm2, %{a}",
            f"mov %{a}, -{pick([8, 64, 128])}(%rsp); jmp 1f; 1: add -8(%rsp), %{b}",
            f"lea -128(%rsp), %rsp; pushfq; andq $0x8d5, (%rsp); pop %{a}; lea 128(%rsp), %rsp",
            "lea data(%rip), %rsi; lea data+32(%rip), %rdi; mov $9, %ecx; rep movsb",
            f"mov $39, %eax; {self.syscall}; mov $0, %eax; mov $0, %r11d",
        ])

    def block(self, function, depth):
        return "\n".join(self.statement(function, depth) for _ in range(self.random.randint(1, 5)))

    def statement(self, function, depth):
        pick, roll = self.random.choice, self.random.random()
        a, here, there = pick(REGISTERS), self.label(), self.label()
        if roll < 0.4 or depth == 3:
            return self.plain()
        if roll < 0.55 and function + 1 < FUNCTIONS:
            callee = self.random.randrange(function + 1, FUNCTIONS)
            return pick([f"call f{callee}", f"lea f{callee}(%rip), %{a}; call *%{a}",
                         f"call *table+{8 * callee}(%rip)",
                         f"lea table(%rip), %{a}; call *{8 * callee}(%{a})",
                         f"push %{a}; call popper"])
        body = self.block(function, depth + 1)
        return pick([
            f"j{pick(CONDITIONS)} {there}\n{body}\n{there}:",
            f"j{pick(CONDITIONS)} {there}\n{body}\n{there}:",
            f"jrcxz {here}; jmp {there}; {here}:\n{body}\n{there}:",
            f"lea {there}(%rip), %{a}; jmp *%{a}; ud2; {there}:\n{body}",
            f"lea {there}(%rip), %{a}; push %{a}; ret; {there}:\n{body}",
            f"mov $3, %ecx; {here}: inc %rdx; loop {here}",
            f"push %r15; mov $2, %r15d; {here}:\n{body}\ndec %r15d; jnz {here}; pop %r15",
        ])


def program(seed, rounds=1, timer_us=0, syscalls=True):
    """With `timer_us`, a handler that changes nothing interrupts it that often."""
    writer = Writer(seed, syscalls)
    functions = "\n".join(f"f{n}:\n{writer.block(n, 0)}\n{writer.block(n, 0)}\nret"
                          for n in range(FUNCTIONS))
    clear = "; ".join(f"mov ${n}, %{name}" for n, name in enumerate(REGISTERS))
    fold = "; ".join(f"rol $7, %r15; adc %{name}, %r15" for name in REGISTERS)
    return f"""
        .globl _start
        _start:
        lea stack+65536(%rip), %rsp
        mov $13, %eax; mov $14, %edi; lea action(%rip), %rsi; mov $0, %edx; mov $8, %r10d; syscall
        mov $131, %eax; lea signal_stack(%rip), %rdi; mov $0, %esi; syscall
        mov $38, %eax; mov $0, %edi; lea timer(%rip), %rsi; syscall
        {clear}; xor %r15d, %r15d
        .Lagain: call f0; call f1; call f2; {fold}
        decq rounds(%rip); jnz .Lagain
        mov %r15, data(%rip)
        mov $1, %eax; mov $1, %edi; lea data(%rip), %rsi; mov $64, %edx; syscall
        mov $60, %eax; mov $0, %edi; syscall
        popper: ret $8
        handler: lea _start(%rip), %rax; cmp %rax, 168(%rdx); jb 1f
        lea last(%rip), %rax; cmp %rax, 168(%rdx); ja 1f; ret
        1: ud2
        restorer: mov $15, %eax; syscall
        {functions}
        last:
        .data
        data: .quad {", ".join(str(writer.random.getrandbits(63)) for _ in range(8))}
        table: .quad {", ".join(f"f{n}" for n in range(FUNCTIONS))}
        rounds: .quad {rounds}
        action: .quad handler, 0x1c000004, restorer, 0
        signal_stack: .quad spare, 0, 65536
        timer: .quad 0, {timer_us}, 0, {timer_us}
        .bss
        stack: .skip 66000
        spare: .skip 65536
    """


def assemble(folder, text, *flags):
    (folder / "random.s").write_text(text)
    run(["gcc", "-static", "-nostdlib", *flags, "-o", "random", "random.s"], cwd=folder)
    return folder / "random"
