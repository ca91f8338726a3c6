# Without CCV_FUZZ they are only compiled, so that they keep up with the code.
option(CCV_FUZZ "Link the fuzzers with libFuzzer" OFF)

function(ccv_add_fuzzer name library)
  if(CCV_FUZZ)
    add_executable(${name} ${name}.cpp)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${name}.cpp)
  endif()
  target_link_libraries(${name} PRIVATE ${library})
endfunction()

ccv_add_fuzzer(FixtureFuzzer CCVFixtures)
ccv_add_fuzzer(OpFuzzer CCVDialect)
