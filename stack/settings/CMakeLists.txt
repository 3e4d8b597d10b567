sluice_layer(settings SOURCES key_file.cpp settings.cpp USES driver)
