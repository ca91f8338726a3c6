# Writes a hash of the files under ROOT that decide what code is generated, as a
# C string, to OUTPUT.
file(GLOB_RECURSE sources ${ROOT}/include/* ${ROOT}/lib/*)
foreach(source IN LISTS sources)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash ${hashes})
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "\"${hash}\"\n")
