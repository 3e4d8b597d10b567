sluice_layer(core SOURCES connection.cpp context.cpp core.cpp farewell.cpp loopback.cpp peer_table.cpp switchboard.cpp
             USES transport message)
