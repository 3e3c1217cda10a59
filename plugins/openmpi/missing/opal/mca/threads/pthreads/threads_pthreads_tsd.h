/* See threads_pthreads_mutex.h. */
#pragma once
#include <pthread.h>

typedef pthread_key_t opal_tsd_key_t;

#define opal_tsd_key_delete pthread_key_delete
#define opal_tsd_set pthread_setspecific
#define opal_tsd_get(key, value) (*(value) = pthread_getspecific(key), OPAL_SUCCESS)
