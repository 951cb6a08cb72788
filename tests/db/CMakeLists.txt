add_library(kg_store_support STATIC store.c)
target_link_libraries(kg_store_support PUBLIC kg_db kg_test_support)

foreach(name store transfer faults)
  kg_test(db_${name} SOURCES test_${name}.c LIBRARIES kg_store_support)
endforeach()
kg_fuzz(import SOURCES fuzz_import.c LIBRARIES kg_db SEEDS formats)
