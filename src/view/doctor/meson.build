sources += files('doctor.c', 'event_list.c')
