foreach build, flag : bpf_builds
  name = 'trace_programs_' + build
  embedded += {
    name: custom_target(
      input: 'kernel/programs.bpf.c',
      output: name + '.o',
      depfile: name + '.d',
      depend_files: bpf_flags,
      command: [bpf_compile, flag],
    ),
  }
endforeach

sources += files(
  'dispatch.c',
  'engine.c',
)
