// Finding out which sampled objects of Julia have survived a collection.
#include "shim.h"

// The word before an object has its type, and these bits. A collection leaves one of them set in
// each survivor. In a dead object both are clear, unless it was old and its whole page is now free.
enum { MARKED = 1, OLD = 2, FLAG_BITS = 15 };

struct object {
    u64 address;
    u64 type; // 0 until it has survived
};

enum { MAX_OBJECTS = 1 << 19 };
static void *table;
static u64 count;

// No collection can begin while a thread is here, because that waits for all threads.
int add_object(u64 address) {
    struct object *objects = map_once(&table, MAX_OBJECTS * sizeof *objects);
    u64 place = objects ? ADD(count, 1) : MAX_OBJECTS;
    if (place < MAX_OBJECTS)
        objects[place] = (struct object){.address = address};
    return place < MAX_OBJECTS;
}

// Julia never unmaps the pages of its pools.
static u64 header_of(const struct object *object) {
    return READ_ONCE(((const u64 *)object->address)[-1]);
}

static int has_changed_type(const struct object *object) {
    return object->type && object->type != (header_of(object) & ~(u64)FLAG_BITS);
}

// The other threads are still stopped.
void judge_objects(const struct connection *self, struct record record) {
    struct object *objects = LOAD(table);
    u64 total = count < MAX_OBJECTS ? count : MAX_OBJECTS, kept = 0;
    // A full sweep clears every mark. After any other, each live object that was old has one.
    int has_marks = 0;
    for (u64 i = 0; i < total; i++)
        has_marks |= !has_changed_type(&objects[i]) && header_of(&objects[i]) & MARKED;
    for (u64 i = 0; i < total; i++) {
        struct object object = objects[i];
        u64 bits = header_of(&object), alive = object.type && has_marks ? MARKED : MARKED | OLD;
        int survives = bits & alive && !has_changed_type(&object);
        if (!survives || !object.type) {
            record.values[0] = object.address;
            record.values[1] = survives;
            send_sample(self, 0, &record);
        }
        if (survives)
            objects[kept++] = (struct object){object.address, bits & ~(u64)FLAG_BITS};
    }
    count = kept;
}
