#include "client/lock.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void kg_lock(void) {
    pthread_mutex_lock(&mutex);
}

bool kg_try_lock(void) {
    return pthread_mutex_trylock(&mutex) == 0;
}

void kg_unlock(void) {
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(kg_lock, kg_unlock, kg_unlock);
}
