// expect: true-sharing sqlite3Malloc sqlite3_free
// link: -lsqlite3
// The program takes no lock: the library's allocator does. The finding should name the
// library's functions that take it, not only the program's line.
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
static void *work(void *arg)
{
    sqlite3 *db;
    char q[200];
    sqlite3_open_v2(":memory:", &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, 0);
    sqlite3_exec(db, "create table t(id integer primary key, name text)", 0, 0, 0);
    for (int i = 0; i < 150000; i++) {
        snprintf(q, sizeof q,
                 i % 4 ? "select name from t where id=%d" : "insert into t values(%d,'some name')",
                 i % 4 ? i & ~3 : i);
        sqlite3_exec(db, q, 0, 0, 0);
    }
    sqlite3_close(db);
    return NULL;
}
int main(int argc, char **argv)
{
#ifdef FIXED
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
#endif
    pthread_t t[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&t[i], 0, work, 0);
    for (int i = 0; i < 2; i++)
        pthread_join(t[i], 0);
}
