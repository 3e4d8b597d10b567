-- What Wireshark gives a dissector.
read_globals = {"DissectorTable", "Pref", "Proto", "ProtoExpert", "ProtoField", "base", "expert"}
