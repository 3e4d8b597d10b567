foreach(layer net wire security transport message core local endpoint)
  add_subdirectory(${layer})
endforeach()
