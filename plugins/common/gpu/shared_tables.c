#include "shared_tables.h"

#include "queue.h"

typedef struct gpu_shared_table {
    struct gpu_shared_table* next;
    tn_buffer* buffer;
    size_t holders;
    size_t bytes;
    uint8_t data[];
} gpu_shared_table;

typedef struct gpu_table_hold {
    struct gpu_table_hold* next;
    gpu_shared_table* table;
} gpu_table_hold;

static void destroy(gpu_device* device, gpu_shared_table* table) {
    if (table->buffer) device->api->release(device, table->buffer);
    device->base.host->release(device->base.host, table);
}

/// NULL after a failure.
static gpu_shared_table* find_or_upload(gpu_recipe* recipe, const void* data, size_t bytes) {
    gpu_device* device = recipe->device;
    for (gpu_shared_table* known = device->tables; known; known = known->next) {
        if (known->bytes == bytes && memcmp(known->data, data, bytes) == 0) return known;
    }
    gpu_shared_table* table = gpu_recipe_allocate(recipe, sizeof *table + bytes);
    if (!table) return NULL;
    table->bytes = bytes;
    memcpy(table->data, data, bytes);
    recipe->status = gpu_allocate(device, bytes, &table->buffer, recipe->why);
    if (recipe->status == TN_OK) {
        recipe->status = gpu_transfer_now(device, TN_TRANSFER_UPLOAD, table->buffer, table->data,
                                          bytes, recipe->why);
    }
    if (recipe->status != TN_OK) {
        destroy(device, table);
        return NULL;
    }
    table->next = device->tables;
    device->tables = table;
    return table;
}

gpu_view gpu_hold_table(gpu_recipe* recipe, const void* data, size_t bytes) {
    if (!gpu_recipe_can_reach(recipe, bytes)) return (gpu_view){GPU_NOWHERE};
    gpu_table_hold* hold = gpu_recipe_allocate(recipe, sizeof *hold);
    gpu_shared_table* table = hold ? find_or_upload(recipe, data, bytes) : NULL;
    if (!table) {
        recipe->device->base.host->release(recipe->device->base.host, hold);
        return (gpu_view){GPU_NOWHERE};
    }
    table->holders++;
    *hold = (gpu_table_hold){recipe->tables, table};
    recipe->tables = hold;
    return (gpu_view){GPU_BUFFER, .buffer = table->buffer, .bytes = bytes};
}

void gpu_drop_tables(gpu_recipe* recipe) {
    gpu_device* device = recipe->device;
    while (recipe->tables) {
        gpu_table_hold* hold = recipe->tables;
        gpu_shared_table* table = hold->table;
        recipe->tables = hold->next;
        device->base.host->release(device->base.host, hold);
        if (--table->holders > 0) continue;
        gpu_shared_table** link = &device->tables;
        while (*link != table) link = &(*link)->next;
        *link = table->next;
        destroy(device, table);
    }
}
