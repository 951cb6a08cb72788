/* C to a shared object, with the system's compiler. */
#include "device/compilers.h"
#include "device/cpu.h"
#include "device/process.h"

#include <stdlib.h>
#include <string.h>

static const char *program(void) {
    const char *setting = getenv("KGEN_CC");
    return setting && *setting ? setting : "cc";
}

static kgen_status cpu_compiler_name(const kg_target *target, char name[KG_COMPILER_NAME_SIZE]) {
    (void)target;
    return kg_process_ask(program(), "--version", name, KG_COMPILER_NAME_SIZE);
}

static kgen_status compile_object(const kg_target *target, const char *source, const char *options,
                                  kg_bytes *object) {
    const char *isa_options = kg_cpu_isa_options(target->arch);
    if (!isa_options)
        return kg_fail(KGEN_UNSUPPORTED, "unknown CPU level \"%s\"", target->arch);
    kg_words command = {0};
    kg_words_add(&command, "%s", program());
    kg_words_split(&command, "-std=gnu11 -O2 -fPIC -pipe -fno-math-errno -fno-strict-aliasing "
                             "-ffp-contract=fast -fno-stack-protector -fno-semantic-interposition "
                             "-Werror=implicit-function-declaration");
    kg_words_split(&command, isa_options);
    kg_words_split(&command, options);
    kg_words_split(&command, "-x c -c - -o " KG_PROCESS_OUTPUT);
    return kg_process_filter(&command, source, strlen(source), object);
}

/* libgcc has the conversions that the portable path calls. Without separate-code, which pads the
 * file to whole pages, a kernel is a third of the size. */
static kgen_status link_object(const kg_bytes *object, kg_bytes *code) {
    kg_words command = {0};
    kg_words_add(&command, "%s", program());
    kg_words_split(&command, "-shared -nostdlib -fno-use-linker-plugin "
                             "-Wl,--build-id=none,-z,noseparate-code,-z,norelro,-z,noexecstack "
                             "-o " KG_PROCESS_OUTPUT " " KG_PROCESS_INPUT " -lgcc");
    return kg_process_filter(&command, object->data, object->size, code);
}

/* In one step the driver would keep the object in a named file, which a kill leaves behind. */
static kgen_status cpu_compile(const kg_target *target, const char *source, const char *options,
                               kg_bytes *code, kg_resources *resources) {
    (void)resources;
    kg_bytes object;
    KG_TRY(compile_object(target, source, options, &object));
    kgen_status status = link_object(&object, code);
    free(object.data);
    return status;
}

const kg_compiler kg_cpu_compiler = {cpu_compiler_name, cpu_compile};
