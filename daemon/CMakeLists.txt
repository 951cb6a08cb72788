target_sources(kg_core PRIVATE ../core/paths.c ../core/wire.c ../core/wire_connection.c)
