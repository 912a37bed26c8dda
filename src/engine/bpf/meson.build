# clang compiles the programs for the kernel of the machine that sonde will run on. It knows no
# headers for BPF, so it borrows that machine's. scripts/lint reads the same file of flags.
sys_root = meson.get_external_property('sys_root', '')
triple = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpf_flags = configure_file(
  input: 'kernel/flags.in',
  output: 'flags',
  configuration: {
    'CPU': host_machine.cpu_family(),
    'SOURCE': meson.project_source_root() / 'src',
    'INCLUDE': sys_root + '/usr/include',
    'TRIPLE': triple,
  },
)
bpf_object = custom_target(
  input: 'kernel/programs.bpf.c',
  output: 'programs.bpf.o',
  depfile: 'programs.bpf.d',
  depend_files: bpf_flags,
  command: [
    find_program('clang', native: true),
    '@' + meson.current_build_dir() / 'flags',
    get_option('werror') ? ['-Werror'] : [],
    ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  ],
)
embedded += {'bpf_programs': bpf_object}

sources += files(
  'batch.c',
  'btf_file.c',
  'drainer.c',
  'engine.c',
  'feed.c',
  'kernel_types.c',
  'loader.c',
  'pause.c',
  'ring.c',
  'targets.c',
)
