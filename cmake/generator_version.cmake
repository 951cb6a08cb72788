# Writes OUTPUT, a C file that holds a digest of FILES.
foreach(file ${FILES})
  file(SHA256 ${file} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 version "${digests}")
string(SUBSTRING ${version} 0 12 version)
file(WRITE ${OUTPUT} "const char kg_generator_version[] = \"${version}\";\n")
