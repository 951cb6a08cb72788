/* Runs a libFuzzer entry point as a quick test: on each seed, and on seeded mutations of it. */
#include "tests/support/support.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MUTATIONS = 200, LONGEST_SEED = 1 << 16 };

/* The input gets a block of its exact size, so that a sanitizer sees any read past it. */
static void run_mutated(const uint8_t *original, size_t size, int changes, uint64_t *seed) {
    if (changes > 0 && kg_random(seed) % 4 == 0)
        size = 1 + kg_random(seed) % size;
    uint8_t *data = malloc(size);
    if (!data)
        fail_because("out of memory");
    memcpy(data, original, size);
    for (int i = 0; i < changes; i++) {
        size_t place = kg_random(seed) % size;
        uint64_t draw = kg_random(seed);
        data[place] = draw % 4 ? original[draw / 4 % size] : (uint8_t)(draw / 4);
    }
    int result = LLVMFuzzerTestOneInput(data, size);
    free(data);
    assert_int_equal(result, 0);
}

static void survives_seeds_and_mutations(void **state) {
    static uint8_t original[LONGEST_SEED];
    char pattern[PATH_MAX];
    glob_t files;
    uint64_t seed = 1;
    snprintf(pattern, sizeof pattern, "%s/*", (const char *)*state);
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        FILE *file = fopen(files.gl_pathv[i], "rb");
        if (!file)
            fail_because("cannot open %s", files.gl_pathv[i]);
        size_t size = fread(original, 1, sizeof original, file);
        fclose(file);
        for (int round = 0; size > 0 && round <= MUTATIONS; round++)
            run_mutated(original, size, round ? 1 + round % 3 : 0, &seed);
    }
    globfree(&files);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(survives_seeds_and_mutations, argv[argc - 1]),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
