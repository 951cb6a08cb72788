target_sources(kg_kernels PRIVATE
  dot.c emit.c isa.c shape.c solvers.c tiled.c tiled_cost.c tiled_space.c winograd.c
  winograd_axis.c winograd_patches.c winograd_weights.c)
target_link_libraries(kg_kernels PUBLIC m)
foreach(name activation blocks common dot elements epilogue gather jobs lines pack place products
             result tail tile vector winograd winograd_points winograd_transforms winograd_weights)
  kg_embed(kg_kernels kg_template_cpu_${name} templates/${name}.h)
endforeach()
