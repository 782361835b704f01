sources += files('diagnose.c', 'rejections.c')
