sources += files('opannotate.c', 'opgprof.c', 'oparchive.c')
