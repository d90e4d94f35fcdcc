cmake_minimum_required(VERSION 3.24)
project(fewsense_examples LANGUAGES C CXX)

find_package(fewsense REQUIRED)
enable_testing()

foreach(source design_counts.cpp design_spectra_cascade.cpp drive_instrument.c)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fewsense::fewsense)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# It reads the design that the other saves.
set_tests_properties(drive_instrument PROPERTIES DEPENDS design_spectra_cascade)
