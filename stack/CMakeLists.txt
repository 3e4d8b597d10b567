foreach(layer net wire security transport message core local endpoint nic)
  add_subdirectory(${layer})
endforeach()

foreach(layer net wire security transport message core local endpoint)
  sluice_fast_path(sluice_${layer})
endforeach()
