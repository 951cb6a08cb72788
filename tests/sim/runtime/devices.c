/* Devices and handles. */
#include "tests/sim/runtime/objects.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

sim_device sim_devices[SIM_MAX_DEVICES];
sim_object *sim_objects;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int visible_count;
static bool initialised, forked;

int sim_lock(void) {
    return pthread_mutex_lock(&mutex);
}

void sim_unlock(const int *unused) {
    pthread_mutex_unlock(&mutex);
}

sim_status sim_refuse(sim_status status, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "simulated GPU: %s\n", text);
    return status;
}

static void add_device(const sim_model *model, int physical) {
    sim_description *made = &sim_devices[visible_count++].description;
    *made = (sim_description){model, physical, .memory_bytes = (size_t)model->memory_gib << 30};
    snprintf(made->name, sizeof made->name, "%s (simulated)", model->product);
    snprintf(made->bus_id, sizeof made->bus_id, "0000:%02x:00.0", 16 + physical % 128);
    /* HIP's UUIDs are 16 hexadecimal digits as text; CUDA's are any bytes. */
    char digits[32];
    snprintf(digits, sizeof digits, "51%06lx%08x", strtol(model->arch + 3, NULL, 16), physical);
    for (int i = 0; i < 16; i++)
        made->uuid[i] = (char)(model->nvidia ? (digits[i] - '0') * 29 : digits[i]);
}

/* As with the vendors, the list ends at the first entry that names no device. */
static void add_visible_devices(const sim_model *model) {
    const char *setting = getenv("KGEN_SIM_DEVICES");
    long count = setting && *setting ? strtol(setting, NULL, 10) : 1;
    count = count < SIM_MAX_DEVICES ? count : SIM_MAX_DEVICES;
    const char *list = model->nvidia ? NULL : getenv("HIP_VISIBLE_DEVICES");
    if (!list)
        list = getenv("CUDA_VISIBLE_DEVICES");
    if (!list && !model->nvidia)
        list = getenv("ROCR_VISIBLE_DEVICES");
    while (!list && visible_count < count)
        add_device(model, visible_count);
    for (unsigned seen = 0; list;) {
        char *end;
        long physical = strtol(list, &end, 10);
        if (end == list || physical < 0 || physical >= count || seen >> physical & 1)
            break;
        seen |= 1U << physical;
        add_device(model, (int)physical);
        list = *end == ',' ? end + 1 : NULL;
    }
}

static void note_fork(void) {
    forked = true;
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

sim_status sim_initialise(bool nvidia, int *device_count) {
    SIM_LOCK();
    *device_count = 0;
    if (!initialised) {
        const char *target = getenv("KGEN_SIM_TARGET");
        const sim_model *model = target ? sim_find_model(target) : NULL;
        if (model)
            add_visible_devices(model);
        pthread_atfork(NULL, NULL, note_fork);
        initialised = true;
    }
    if (!visible_count || sim_devices->description.model->nvidia != nvidia)
        return SIM_NO_DEVICE;
    *device_count = visible_count;
    return SIM_OK;
}

static sim_status check_ordinal(int device) {
    if (forked)
        return sim_refuse(SIM_NOT_INITIALISED, "a forked child cannot use its parent's runtime");
    return !initialised                            ? SIM_NOT_INITIALISED
           : device < 0 || device >= visible_count ? SIM_INVALID_DEVICE
                                                   : SIM_OK;
}

sim_status sim_check_device(int device) {
    SIM_TRY(check_ordinal(device));
    return sim_devices[device].fault;
}

sim_status sim_describe(int device, sim_description *description) {
    SIM_LOCK();
    SIM_TRY(check_ordinal(device));
    *description = sim_devices[device].description;
    return SIM_OK;
}

sim_status sim_synchronise(int device) {
    SIM_LOCK();
    return sim_check_device(device);
}

void sim_clear_faults(void) {
    SIM_LOCK();
    for (int device = 0; device < visible_count; device++)
        sim_devices[device].fault = SIM_OK;
}

static sim_object *any_object_on(int device) {
    sim_object *object = sim_objects;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): HASH_DEL moves the head off what is freed */
    while (object && object->device != device)
        object = object->hh.next;
    return object;
}

sim_status sim_reset(int device) {
    SIM_LOCK();
    SIM_TRY(check_ordinal(device));
    for (sim_object *object; (object = any_object_on(device));)
        sim_delete_object(object);
    sim_devices[device].fault = SIM_OK;
    return SIM_OK;
}

void *sim_new_object(sim_kind kind, int device, size_t bytes) {
    sim_object *object = calloc(1, bytes);
    if (!object)
        abort();
    *object = (sim_object){object, kind, device};
    HASH_ADD_PTR(sim_objects, handle, object);
    return object;
}

void sim_delete_object(sim_object *object) {
    HASH_DEL(sim_objects, object);
    if (object->release)
        object->release(object);
    free(object);
}

void *sim_object_of(sim_kind kind, void *handle) {
    sim_object *object;
    HASH_FIND_PTR(sim_objects, &handle, object);
    return object && object->kind == kind ? object : NULL;
}

sim_status sim_destroy(sim_kind kind, void *handle) {
    SIM_LOCK();
    sim_object *object = sim_object_of(kind, handle);
    if (!object)
        return SIM_INVALID_HANDLE;
    sim_delete_object(object);
    return SIM_OK;
}

const char *sim_status_text(int status) {
    static const char *const texts[SIM_CAPTURE_UNSUPPORTED + 1] = {
        [SIM_OK] = "no error",
        [SIM_INVALID_VALUE] = "invalid argument",
        [SIM_OUT_OF_MEMORY] = "out of memory",
        [SIM_NOT_INITIALISED] = "initialization error",
        [SIM_NO_DEVICE] = "no device is detected",
        [SIM_INVALID_DEVICE] = "invalid device ordinal",
        [SIM_INVALID_IMAGE] = "device kernel image is invalid",
        [SIM_INVALID_CONTEXT] = "invalid device context",
        [SIM_NO_BINARY] = "no kernel image is available for execution on the device",
        [SIM_INVALID_HANDLE] = "invalid resource handle",
        [SIM_NOT_FOUND] = "named symbol not found",
        [SIM_ILLEGAL_ADDRESS] = "an illegal memory access was encountered",
        [SIM_MISALIGNED] = "misaligned address",
        [SIM_LAUNCH_FAILED] = "unspecified launch failure",
        [SIM_CAPTURE_UNSUPPORTED] = "operation not permitted when stream is capturing",
    };
    return status >= 0 && status <= SIM_CAPTURE_UNSUPPORTED ? texts[status] : NULL;
}
