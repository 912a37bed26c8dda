# Fixtures are ELF files that the tests read and never run. A test skips if its fixture is missing.
calls = files('fixtures/calls.c')
kernel = files('fixtures/kernel.c')
# Any C will do for a sample of a compiler's output.
some_c = ['-shared', '-fPIC', '-I' + meson.project_source_root() / 'src',
  files('../../../src/arch/machine.c', '../../../src/arch/trace.c')]
bare = ['-shared', '-nostdlib']
# Debian's start-up files are not marked for branch protection, which turns it off for a program.
alone = ['-nostartfiles', '-Wl,-e,main', calls]
signed = ['-mbranch-protection=standard', '-Wl,-z,pac-plt']
x86_64 = 'x86_64-linux-gnu-gcc'
aarch64 = 'aarch64-linux-gnu-gcc'
clang_x86_64 = '--target=x86_64-linux-gnu'
clang_aarch64 = ['--target=aarch64-linux-gnu', '-fuse-ld=lld']

# name: [the programs it needs, of which the first is the compiler], then arguments
recipes = {
  'x86_64-assembly': [[x86_64], bare, files('fixtures/x86_64.S')],
  'x86_64-kernel': [[x86_64], bare, kernel],
  'x86_64-gcc-O0': [[x86_64], some_c],
  'x86_64-clang': [['clang', x86_64], clang_x86_64, '-O2', some_c],
  'x86_64-clang-frame-pointers':
    [['clang', x86_64], clang_x86_64, '-O2', '-fno-omit-frame-pointer', some_c],
  'x86_64-ld': [[x86_64], calls],
  'x86_64-ld-now': [[x86_64], '-Wl,-z,now', calls],
  'x86_64-ld-ibt': [[x86_64], '-Wl,-z,ibtplt', calls],
  'x86_64-gold': [[x86_64, 'x86_64-linux-gnu-ld.gold'], '-fuse-ld=gold', calls],
  'x86_64-lld': [['clang', 'ld.lld', x86_64], clang_x86_64, '-fuse-ld=lld', calls],
  'x86_64-lld-ibt':
    [['clang', 'ld.lld', x86_64], clang_x86_64, '-fuse-ld=lld', '-fcf-protection', alone],

  'aarch64-assembly': [[aarch64], bare, files('fixtures/aarch64.S')],
  'aarch64-kernel': [[aarch64], bare, kernel],
  # The host's headers come last, for khash.h.
  'aarch64-gcc-no-frame-pointers':
    [[aarch64], '-O2', '-fomit-frame-pointer', '-idirafter', '/usr/include', some_c],
  'aarch64-ld': [[aarch64], calls],
  'aarch64-ld-now': [[aarch64], '-Wl,-z,now', calls],
  'aarch64-ld-bti': [[aarch64], '-no-pie', signed, alone],
  'aarch64-gold': [[aarch64, 'aarch64-linux-gnu-ld.gold'], '-fuse-ld=gold', calls],
  'aarch64-lld': [['clang', 'ld.lld', aarch64], clang_aarch64, calls],
  'aarch64-lld-bti':
    [['clang', 'ld.lld', aarch64], clang_aarch64, signed, alone],
}

support = files('binary.c')
foreach name, recipe : recipes
  command = []
  found = true
  foreach part : recipe
    if command.length() == 0
      foreach program : part
        found = found and find_program(program, required: false).found()
      endforeach
      command += part[0]
    else
      command += part
    endif
  endforeach
  if found
    support += custom_target(output: name + '.elf',
      command: [command, '-D_GNU_SOURCE', '-o', '@OUTPUT@'])
  endif
endforeach

unit_tests += {
  'arch_frame': [support, files('survey.c', 'test_frame.c')],
  'arch_plt': [support, files('test_plt.c')],
  'arch_table': [support, files('test_table.c')],
}
