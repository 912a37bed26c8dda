sources += files(
  'aarch64/decode.c',
  'aarch64/plt.c',
  'aarch64/table.c',
  'arch.c',
  'epilogue.c',
  'machine.c',
  'prologue.c',
  'trace.c',
  'x86_64/decode.c',
  'x86_64/plt.c',
  'x86_64/table.c',
)
