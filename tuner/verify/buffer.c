#include "tuner/verify/buffer.h"

#include "core/util.h"
#include "tuner/verify/number.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MARGIN = 1024,
    WIDEST_GAP = 16384,       /* in bytes, inside one piece */
    HUGE_PAGES_FROM = 1 << 22 /* as in NumPy */
};

/* Bytes of the allocation. */
typedef struct {
    int64_t from, size;
} stretch;

/* The loops with small gaps make up a piece, and the rest go from one piece to the next. */
static void find_pieces(kg_buffer *buffer) {
    kg_nest nest = kg_nest_of(&buffer->tensor);
    kg_nest_arrange(&nest, 0);
    int64_t span = nest.loops[0].extent > 0, piece = span;
    buffer->gapless = true;
    for (int i = 0; i < nest.count; i++) {
        kg_loop loop = nest.loops[i];
        if (loop.steps[0] == 0)
            continue;
        int64_t gap = loop.steps[0] - span;
        span += (loop.extent - 1) * loop.steps[0];
        buffer->gapless &= gap <= 0;
        if (gap * buffer->element_size > WIDEST_GAP) {
            *kg_nest_add(&buffer->pieces, 0) = loop;
        } else {
            piece = span;
            buffer->pieces.count = 0;
        }
    }
    buffer->piece_bytes = piece * buffer->element_size;
}

static int64_t usual_alignment(const kg_buffer *buffer) {
    return kg_max(buffer->align, buffer->on_host ? 64 : 256);
}

void kg_buffer_init(kg_buffer *buffer, kg_device *device, const kg_tensor *tensor, int64_t align,
                    bool written) {
    int size = kg_dtype_size(tensor->dtype);
    *buffer = (kg_buffer){.device = device,
                          .on_host = kg_device_target(device)->backend == KG_CPU,
                          .tensor = *tensor,
                          .element_size = size,
                          .align = kg_target_alignment(kg_device_target(device), align, size),
                          .tail = written ? MARGIN : 0};
    find_pieces(buffer);
    int64_t slack = 2 * MARGIN + 2 * usual_alignment(buffer);
    buffer->size = kg_round_up(slack + kg_tensor_bytes(tensor), getpagesize());
}

void kg_buffer_pad(kg_buffer *buffer) {
    buffer->tail = MARGIN;
}

double kg_buffer_touched(const kg_buffer *buffer) {
    double touched = (double)buffer->piece_bytes + 2.0 * getpagesize();
    for (int i = 0; i < buffer->pieces.count; i++)
        touched *= (double)buffer->pieces.loops[i].extent;
    return touched < (double)buffer->size ? touched : (double)buffer->size;
}

double kg_buffer_footprint(const kg_buffer *buffer) {
    return buffer->on_host ? kg_buffer_touched(buffer) : (double)buffer->size;
}

kgen_status kg_buffer_allocate(kg_buffer *buffer) {
    void *mirror = mmap(NULL, buffer->size + getpagesize(), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mirror == MAP_FAILED)
        return kg_fail_errno(KGEN_NO_MEMORY, "cannot map %" PRId64 " bytes", buffer->size);
    buffer->mirror = mirror;
    if (mprotect(buffer->mirror + buffer->size, getpagesize(), PROT_NONE) != 0)
        return kg_fail_errno(KGEN_NO_MEMORY, "cannot protect a guard page");
    if (buffer->piece_bytes >= HUGE_PAGES_FROM)
        madvise(mirror, buffer->size, MADV_HUGEPAGE);
    else if (buffer->pieces.count > 0)
        madvise(mirror, buffer->size, MADV_NOHUGEPAGE);

    void *memory = mirror;
    if (!buffer->on_host)
        KG_TRY(kg_device_allocate(buffer->device, buffer->size, &memory));
    buffer->memory = memory;
    kg_buffer_place(buffer, KG_PLACE_USUAL);
    return KGEN_OK;
}

void kg_buffer_free(kg_buffer *buffer) {
    if (buffer->memory && !buffer->on_host)
        kg_device_free(buffer->device, buffer->memory, buffer->size);
    if (buffer->mirror)
        munmap(buffer->mirror, buffer->size + getpagesize());
    *buffer = (kg_buffer){0};
}

void kg_buffer_place(kg_buffer *buffer, kg_placement placement) {
    uintptr_t align = placement == KG_PLACE_USUAL ? usual_alignment(buffer) : buffer->align;
    uintptr_t base = (uintptr_t)buffer->memory;
    uintptr_t address = base + buffer->size - buffer->tail - kg_tensor_bytes(&buffer->tensor);
    address -= address % align;
    if (placement == KG_PLACE_LOOSE && address % (2 * align) == 0)
        address -= align;
    if (buffer->start != (int64_t)(address - base))
        buffer->holds = NULL;
    buffer->start = (int64_t)(address - base);
}

/* Walks the pieces with their margins: for (walk w = {0}; next_piece(buffer, &w);) */
typedef struct {
    kg_nest nest;
    kg_run run;
    int place;
    stretch piece;
} walk;

static bool next_piece(const kg_buffer *buffer, walk *w) {
    if (w->nest.count == 0) {
        w->nest = buffer->pieces;
        w->run = kg_nest_first(&w->nest, 0);
    } else if (++w->place == w->run.count) {
        w->place = 0;
        kg_nest_next(&w->nest, &w->run);
    }
    int64_t offset = w->run.offsets[0] + w->place * w->run.steps[0];
    int64_t from = buffer->start + offset * buffer->element_size - MARGIN;
    w->piece = (stretch){from, kg_min(buffer->piece_bytes + 2 * MARGIN, buffer->size - from)};
    return w->run.count > 0;
}

static kgen_status fetch(kg_buffer *buffer, stretch part) {
    if (buffer->on_host || part.size == 0)
        return KGEN_OK;
    return kg_device_download(buffer->device, buffer->mirror + part.from,
                              buffer->memory + part.from, part.size);
}

static kgen_status poison(kg_buffer *buffer, stretch part, unsigned char byte) {
    return part.size ? kg_device_fill(buffer->device, buffer->memory + part.from, byte, part.size)
                     : KGEN_OK;
}

static stretch margin_before(const kg_buffer *buffer) {
    return (stretch){buffer->start - MARGIN, MARGIN};
}

static stretch margin_after(const kg_buffer *buffer) {
    int64_t end = buffer->start + kg_tensor_bytes(&buffer->tensor);
    return (stretch){end, kg_min(MARGIN, buffer->size - end)};
}

/* One period goes to the device, which copies it on. A CPU keeps to a source that fits its cache,
 * where a GPU does best with few copies. */
static kgen_status fill_gapless(kg_buffer *buffer, const kg_pattern *pattern, unsigned char byte) {
    char *first = kg_buffer_pointer(buffer);
    int64_t total = buffer->piece_bytes, period = pattern->period * buffer->element_size;
    if (total > 0)
        KG_TRY(kg_device_upload(buffer->device, first, pattern->bytes, kg_min(period, total)));
    for (int64_t done = period, size = 0; done < total; done += size) {
        size = kg_min(buffer->on_host ? period : done, total - done);
        KG_TRY(kg_device_copy(buffer->device, first + done, first, size));
    }
    KG_TRY(poison(buffer, margin_before(buffer), byte));
    return poison(buffer, margin_after(buffer), byte);
}

/* Sets the elements of the host's copy from a pattern, or where that is NULL to `byte`. */
static void write_elements(kg_buffer *buffer, const kg_pattern *pattern, unsigned char byte) {
    int size = buffer->element_size;
    uint32_t scratch[KG_RUN];
    memset(scratch, byte, sizeof scratch);
    kg_nest nest = kg_nest_of(&buffer->tensor);
    for (int i = 0; i < nest.count; i++)
        if (nest.loops[i].steps[0] == 0)
            nest.loops[i].extent = kg_min(nest.loops[i].extent, 1);
    for (kg_run run = kg_nest_first(&nest, 0); run.count; kg_nest_next(&nest, &run)) {
        const char *from =
            pattern ? kg_pattern_run(pattern, pattern->bytes, size, &run, 0, scratch) : scratch;
        int together = run.steps[0] == 1 ? run.count : 1;
        for (int i = 0; i < run.count; i += together)
            memcpy(kg_buffer_element(buffer, run.offsets[0] + i * run.steps[0]), from + i * size,
                   (size_t)together * size);
    }
}

static kgen_status fill_with_gaps(kg_buffer *buffer, const kg_pattern *pattern,
                                  unsigned char byte) {
    for (walk w = {0}; next_piece(buffer, &w);)
        memset(buffer->mirror + w.piece.from, byte, w.piece.size);
    write_elements(buffer, pattern, 0);
    for (walk w = {0}; !buffer->on_host && next_piece(buffer, &w);)
        KG_TRY(kg_device_upload(buffer->device, buffer->memory + w.piece.from,
                                buffer->mirror + w.piece.from, w.piece.size));
    return KGEN_OK;
}

kgen_status kg_buffer_fill(kg_buffer *buffer, const kg_pattern *pattern) {
    if (buffer->holds == pattern)
        return KGEN_OK;
    buffer->holds = NULL;
    unsigned char byte = kg_number_poison(buffer->tensor.dtype);
    KG_TRY((buffer->gapless ? fill_gapless : fill_with_gaps)(buffer, pattern, byte));
    buffer->holds = pattern;
    return KGEN_OK;
}

kgen_status kg_buffer_poison(kg_buffer *buffer, unsigned char byte) {
    buffer->holds = NULL;
    for (walk w = {0}; next_piece(buffer, &w);)
        KG_TRY(poison(buffer, w.piece, byte));
    return KGEN_OK;
}

kgen_status kg_buffer_fetch(kg_buffer *buffer) {
    for (walk w = {0}; next_piece(buffer, &w);)
        KG_TRY(fetch(buffer, w.piece));
    return KGEN_OK;
}

/* Not a strong hash: it tells two runs of one kernel apart, at the speed of memory. */
uint64_t kg_buffer_digest(const kg_buffer *buffer) {
    uint64_t digest = 0, place = 0;
    for (walk w = {0}; next_piece(buffer, &w);)
        for (int64_t i = 0; i + 8 <= w.piece.size; i += 8) {
            uint64_t word;
            memcpy(&word, buffer->mirror + w.piece.from + i, sizeof word);
            place += 2;
            digest += (word ^ word >> 32) * (place + 1);
        }
    return digest;
}

int64_t kg_buffer_mismatch(const kg_buffer *buffer, kg_nest nest, const kg_pattern *pattern,
                           int lane) {
    int size = buffer->element_size;
    uint32_t scratch[KG_RUN];
    for (kg_run run = kg_nest_first(&nest, 0); run.count; kg_nest_next(&nest, &run)) {
        const char *wanted = kg_pattern_run(pattern, pattern->bytes, size, &run, lane, scratch);
        if (run.steps[0] == 1 && memcmp(kg_buffer_element(buffer, run.offsets[0]), wanted,
                                        (size_t)run.count * size) == 0)
            continue;
        for (int i = 0; i < run.count; i++) {
            int64_t offset = run.offsets[0] + i * run.steps[0];
            if (memcmp(kg_buffer_element(buffer, offset), wanted + i * size, size) != 0)
                return offset;
        }
    }
    return -1;
}

static kgen_status check_stretch(const kg_buffer *buffer, stretch part, unsigned char byte,
                                 const char *name) {
    const unsigned char *bytes = (unsigned char *)buffer->mirror + part.from;
    if (part.size == 0 || (bytes[0] == byte && memcmp(bytes, bytes + 1, part.size - 1) == 0))
        return KGEN_OK;
    int64_t place = 0;
    while (bytes[place] == byte)
        place++;
    return kg_fail(KGEN_WRONG_RESULT,
                   "the kernel wrote outside %s, at byte %" PRId64 " from its start", name,
                   part.from + place - buffer->start);
}

kgen_status kg_buffer_check_guards(kg_buffer *buffer, unsigned char byte, const char *name) {
    if (buffer->gapless) {
        stretch margins[] = {margin_before(buffer), margin_after(buffer)};
        for (int i = 0; i < KG_COUNT(margins); i++) {
            KG_TRY(fetch(buffer, margins[i]));
            KG_TRY(check_stretch(buffer, margins[i], byte, name));
        }
        return KGEN_OK;
    }
    KG_TRY(kg_buffer_fetch(buffer));
    buffer->holds = NULL;
    write_elements(buffer, NULL, byte);
    for (walk w = {0}; next_piece(buffer, &w);)
        KG_TRY(check_stretch(buffer, w.piece, byte, name));
    return KGEN_OK;
}
