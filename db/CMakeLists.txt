add_library(kg_db STATIC
  code.c export.c file.c import.c open.c queue.c record.c remove.c schema.c sql.c tiling.c
  trials.c winners.c)
kg_embed(kg_db kg_db_schema_1 schema-1.sql)
kg_embed(kg_db kg_db_schema_2 schema-2.sql)
target_link_libraries(kg_db PUBLIC kg_core PkgConfig::sqlite)
