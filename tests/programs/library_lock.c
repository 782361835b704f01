/* The program takes no lock. SQLite's allocator does, to keep its statistics. */
#include <pthread.h>

void *sqlite3_malloc(int size);
void sqlite3_free(void *block);

static void *work(void *unused)
{
    for (long i = 0; i < 100000000; i++)
        sqlite3_free(sqlite3_malloc(64));
    return unused;
}

int main(void)
{
    pthread_t other;
    sqlite3_free(sqlite3_malloc(64));
    pthread_create(&other, NULL, work, NULL);
    work(NULL);
    return pthread_join(other, NULL);
}
