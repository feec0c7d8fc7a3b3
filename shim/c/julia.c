// Finding out which sampled objects of Julia have survived a collection.
#include "shim.h"

// The word before an object has its type, and these bits. A collection leaves one of them set in
// each survivor. In a dead object both are clear, unless it was old and its whole page is now free.
enum { MARKED = 1, OLD = 2, FLAG_BITS = 15 };
enum { NO_TYPE = FLAG_BITS }; // which no object has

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

// Returns 0 if the memory now has something else.
static u64 header_of(const struct object *object) {
    u64 word;
    read_memory(&(struct memory){0}, &word, object->address - sizeof word, sizeof word);
    return !object->type || object->type == (word & ~(u64)FLAG_BITS) ? word : 0;
}

// An old object on a page that a full sweep has freed looks alive. If a new object has taken its
// place, that shows only until the next collection marks it. The other threads are already stopped.
void notice_replaced_objects(void) {
    struct object *objects = LOAD(table);
    for (u64 i = 0; i < count && i < MAX_OBJECTS; i++) {
        if (objects[i].type && !(header_of(&objects[i]) & (MARKED | OLD)))
            objects[i].type = NO_TYPE;
    }
}

// The other threads are still stopped.
void judge_objects(const struct connection *self, struct record record) {
    struct object *objects = LOAD(table);
    u64 total = count < MAX_OBJECTS ? count : MAX_OBJECTS, kept = 0;
    // A full sweep clears every mark. After any other, each live object that was old has one.
    int has_marks = 0;
    for (u64 i = 0; i < total && !has_marks; i++)
        has_marks = header_of(&objects[i]) & MARKED;
    for (u64 i = 0; i < total; i++) {
        struct object object = objects[i];
        u64 word = header_of(&object);
        int survives = (word & (object.type && has_marks ? MARKED : MARKED | OLD)) != 0;
        if (!survives || !object.type) {
            record.values[0] = object.address;
            record.values[1] = survives;
            send_sample(self, 0, &record);
        }
        if (survives)
            objects[kept++] = (struct object){object.address, word & ~(u64)FLAG_BITS};
    }
    count = kept;
}
