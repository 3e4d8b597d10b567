sluice_layer(core SOURCES connection.cpp context.cpp core.cpp farewell.cpp indirect_probe.cpp loopback.cpp
                     peer_table.cpp stop_evidence.cpp switchboard.cpp
             USES transport message)
