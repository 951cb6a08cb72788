add_library(kg_db STATIC
  code.c export.c file.c import.c open.c queue.c record.c remove.c schema.c sql.c trials.c winners.c)
kg_embed(kg_db kg_db_schema schema.sql)
target_link_libraries(kg_db PUBLIC kg_core PkgConfig::sqlite)
