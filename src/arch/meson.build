sources += files(
  'aarch64/plt.c',
  'aarch64/table.c',
  'arch.c',
  'x86_64/plt.c',
  'x86_64/table.c',
)
