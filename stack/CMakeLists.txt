foreach(layer net wire security transport message core shm settings stats host endpoint nic)
  add_subdirectory(${layer})
endforeach()

foreach(layer net wire security transport message core shm endpoint)
  sluice_fast_path(sluice_${layer})
endforeach()
