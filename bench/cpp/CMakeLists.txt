# One program for each file, built on request: cmake --build build --target bench_NAME
file(GLOB programs CONFIGURE_DEPENDS *.cpp)
foreach(program IN LISTS programs)
  get_filename_component(name ${program} NAME_WE)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${program})
  target_link_libraries(bench_${name} PRIVATE fewsense_objects fewsense_linked_blas)
endforeach()
