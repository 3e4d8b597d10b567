foreach(layer net wire security transport message core local endpoint nic)
  add_subdirectory(${layer})
endforeach()
