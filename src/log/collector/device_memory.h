// A ring in a GPU's memory, which the collector reaches through a CUDA context of its own.
#ifndef WARPLOG_COLLECTOR_DEVICE_MEMORY_H
#define WARPLOG_COLLECTOR_DEVICE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <warplog/status.h>

enum { MAX_WORKERS = 8 };

typedef struct device_memory device_memory;

// Starts CUDA ahead of need, and a context too if `uuid` is a GPU's.
void device_memory_prepare(const unsigned char uuid[16]);

warplog_status device_memory_import(int fd, uint64_t bytes, const unsigned char uuid[16],
                                    device_memory **memory);

// These wait for the copy. Each worker has a stream of its own.
warplog_status device_memory_read(device_memory *memory, unsigned worker, uint64_t offset, void *to,
                                  size_t bytes);
warplog_status device_memory_write(device_memory *memory, unsigned worker, uint64_t offset,
                                   const void *from, size_t bytes);

// Makes reads into these pages fast. They must last for good.
void device_memory_pin(device_memory *memory, void *pages, size_t bytes);

// Whether a copy is under way and none has ended since the last call. A copy can wait behind the
// program's kernel, which must then not wait for the collector.
bool device_memory_is_stalled(void);

#endif
