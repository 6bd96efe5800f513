/* For MinGW-w64, which supplies the POSIX threads. */
#define _CRT_RAND_S
#include "platform.h"

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <wchar.h>
#include <windows.h>
/* After windows.h. */
#include <aclapi.h>

/* Threads and exported tensors keep pointers to our functions, so a DLL that holds them must never be unloaded. */
__attribute__((constructor)) static void stay_loaded(void) {
    static const wchar_t in_this_library;
    HMODULE self;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN, &in_this_library, &self);
}

void *tb_os_allocate(size_t bytes, size_t alignment) {
    return _aligned_malloc(bytes ? bytes : 1, alignment);
}

void tb_os_free(void *memory) {
    _aligned_free(memory);
}

void tb_os_trim_heap(void) {
    _heapmin();
}

bool tb_os_start_thread(pthread_t *thread, void *(*work)(void *), void *argument) {
    return pthread_create(thread, NULL, work, argument) == 0;
}

void tb_os_yield(void) {
    SwitchToThread();
}

/* The shortest real sleep is 15 ms, which is longer than most calls that it would wait for. */
void tb_os_sleep(void) {
    SwitchToThread();
}

int64_t tb_os_core_count(void) {
    DWORD_PTR allowed, all;
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed) return __builtin_popcountll(allowed);
    return GetActiveProcessorCount(ALL_PROCESSOR_GROUPS); /* a process that spans groups has no mask */
}

int64_t tb_os_process_id(void) {
    return GetCurrentProcessId();
}

void tb_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    (void)before, (void)in_parent, (void)in_child;
}

double tb_os_seconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

uint64_t tb_os_fresh_seed(void) {
    unsigned high, low;
    if (rand_s(&high) == 0 && rand_s(&low) == 0) return (uint64_t)high << 32 | low;
    return (uint64_t)(1e9 * tb_os_seconds()) ^ (uint64_t)tb_os_process_id() << 40;
}

static int cause_of(bool succeeded) {
    if (succeeded) return 0;
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME: return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_ACCESS_DENIED:
    case ERROR_WRITE_PROTECT: return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION: return TB_OS_IN_USE;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return ENOSPC;
    case ERROR_INVALID_NAME: return TB_OS_BAD_NAME;
    case ERROR_FILENAME_EXCED_RANGE:
    case ERROR_INSUFFICIENT_BUFFER: return ENAMETOOLONG;
    case ERROR_DIRECTORY: return ENOTDIR;
    case ERROR_NOT_ENOUGH_MEMORY: return ENOMEM;
    case ERROR_HANDLE_EOF: return TB_OS_ENDS_EARLY;
    default: return EIO;
    }
}

/* A path that has this prefix may be longer than MAX_PATH. A server's name follows it as UNC\server. */
#define LONG_PATH L"\\\\?\\"
#define ON_SERVER L"UNC"
enum { PREFIX_ROOM = 8 };

typedef wchar_t wide_path[PREFIX_ROOM + TB_PATH_MAX + 2];

/* Gives an empty path, which no call accepts, if it is too long. Text that is not UTF-8 is in the system's code page,
 * as a Fortran program gets it from its command line. */
static wchar_t *widen(const char *path, wide_path room) {
    wchar_t given[TB_PATH_MAX], *full = room + PREFIX_ROOM;
    const bool fits = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given, TB_PATH_MAX) ||
                      MultiByteToWideChar(CP_ACP, 0, path, -1, given, TB_PATH_MAX);
    const DWORD length = fits ? GetFullPathNameW(given, TB_PATH_MAX, full, NULL) : 0;
    if (!length || length >= TB_PATH_MAX) return wcscpy(full, L"");
    if (full[0] != L'\\') return wmemcpy(full - wcslen(LONG_PATH), LONG_PATH, wcslen(LONG_PATH));
    if (full[2] == L'?' || full[2] == L'.') return full;
    return wmemcpy(full + 1 - wcslen(LONG_PATH ON_SERVER), LONG_PATH ON_SERVER, wcslen(LONG_PATH ON_SERVER));
}

#define WIDE(path) widen(path, (wide_path){0})

static int narrow(const wchar_t *wide, char *path) {
    return cause_of(WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, TB_PATH_MAX, NULL, NULL));
}

/* As on other systems, a file may be read, renamed and removed while it is open. */
enum { SHARED = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

static int open_handle(const char *path, DWORD access, DWORD disposition, DWORD flags, HANDLE *handle) {
    *handle = CreateFileW(WIDE(path), access, SHARED, NULL, disposition, flags, NULL);
    return cause_of(*handle != INVALID_HANDLE_VALUE);
}

int tb_os_open(const char *path, tb_os_file *file, int64_t *size) {
    HANDLE handle;
    const int cause = open_handle(path, GENERIC_READ, OPEN_EXISTING, 0, &handle);
    if (cause) return tb_os_is_folder(path) ? TB_OS_NOT_PLAIN : cause;
    LARGE_INTEGER bytes;
    if (GetFileType(handle) != FILE_TYPE_DISK || !GetFileSizeEx(handle, &bytes)) {
        CloseHandle(handle);
        return TB_OS_NOT_PLAIN;
    }
    *file = (tb_os_file)handle;
    *size = bytes.QuadPart;
    return 0;
}

int tb_os_create(const char *path, tb_os_file *file) {
    HANDLE handle;
    const int cause = open_handle(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, &handle);
    *file = (tb_os_file)handle;
    return cause && tb_os_is_folder(path) ? EEXIST : cause;
}

void tb_os_close(tb_os_file file) {
    CloseHandle((HANDLE)file);
}

static OVERLAPPED at(uint64_t offset) {
    return (OVERLAPPED){.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
}

/* One call counts its bytes in 32 bits, and network disks take fewer still. */
static DWORD piece_of(size_t count) {
    return count < 1 << 24 ? (DWORD)count : 1 << 24;
}

int tb_os_read(tb_os_file file, void *bytes, size_t count, int64_t offset) {
    DWORD got;
    for (size_t done = 0; done < count; done += got) {
        OVERLAPPED place = at((uint64_t)offset + done);
        if (!ReadFile((HANDLE)file, (char *)bytes + done, piece_of(count - done), &got, &place)) return cause_of(false);
        if (got == 0) return TB_OS_ENDS_EARLY;
    }
    return 0;
}

int tb_os_write(tb_os_file file, const void *bytes, size_t count, int64_t offset) {
    DWORD written;
    for (size_t done = 0; done < count; done += written) {
        OVERLAPPED place = at((uint64_t)offset + done);
        if (!WriteFile((HANDLE)file, (const char *)bytes + done, piece_of(count - done), &written, &place))
            return cause_of(false);
    }
    return 0;
}

/* No one call writes to several files, so a kill can fall between two of them. */
int tb_os_write_together(const tb_os_file *files, size_t file_count, const void *bytes, size_t count, int64_t offset) {
    int cause = 0;
    for (size_t i = 0; i < file_count && !cause; i++) cause = tb_os_write(files[i], bytes, count, offset);
    return cause;
}

int tb_os_truncate(tb_os_file file, int64_t size) {
    return cause_of(SetFilePointerEx((HANDLE)file, (LARGE_INTEGER){.QuadPart = size}, NULL, FILE_BEGIN) &&
                    SetEndOfFile((HANDLE)file));
}

int tb_os_flush(tb_os_file file) {
    return cause_of(FlushFileBuffers((HANDLE)file));
}

/* A lock shuts readers out, so it is on a byte that no file reaches. */
bool tb_os_try_lock(tb_os_file file) {
    OVERLAPPED place = at(UINT64_C(1) << 62);
    return LockFileEx((HANDLE)file, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &place);
}

void tb_os_copy_permissions(const char *from, tb_os_file to) {
    PSECURITY_DESCRIPTOR rules;
    if (GetNamedSecurityInfoW(WIDE(from), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, NULL, NULL, NULL, NULL, &rules))
        return;
    HANDLE handle = ReOpenFile((HANDLE)to, WRITE_DAC, SHARED, 0);
    if (handle != INVALID_HANDLE_VALUE) {
        SetKernelObjectSecurity(handle, DACL_SECURITY_INFORMATION, rules);
        CloseHandle(handle);
    }
    LocalFree(rules);
}

bool tb_os_exists(const char *path) {
    return GetFileAttributesW(WIDE(path)) != INVALID_FILE_ATTRIBUTES;
}

bool tb_os_is_folder(const char *path) {
    const DWORD attributes = GetFileAttributesW(WIDE(path));
    return attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY;
}

bool tb_os_reserves_name(const char *name) {
    return wcsncmp(WIDE(name), L"\\\\.\\", 4) == 0;
}

int tb_os_real_path(const char *path, char *real) {
    HANDLE handle;
    int cause = open_handle(path, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, &handle);
    if (cause) return cause;
    wide_path room;
    const DWORD length = GetFinalPathNameByHandleW(handle, room, TB_PATH_MAX, 0);
    CloseHandle(handle);
    /* Some disks in memory cannot follow links. */
    wchar_t *full = length && length < TB_PATH_MAX ? room : widen(path, room);
    if (wcsncmp(full, LONG_PATH ON_SERVER L"\\", wcslen(LONG_PATH ON_SERVER) + 1) == 0)
        *(full += wcslen(LONG_PATH ON_SERVER) - 1) = L'\\';
    else if (wcsncmp(full, LONG_PATH, wcslen(LONG_PATH)) == 0)
        full += wcslen(LONG_PATH);
    for (wchar_t *slash = full; (slash = wcschr(slash, L'\\'));) *slash = L'/';
    return narrow(full, real);
}

/* A file cannot be replaced while anyone has it open, as a load or a virus scanner does for a moment. */
int tb_os_rename(const char *from, const char *to) {
    const wchar_t *old_name = WIDE(from), *new_name = WIDE(to);
    for (DWORD milliseconds = 1;; milliseconds *= 2) {
        const int cause = cause_of(MoveFileExW(old_name, new_name, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH));
        if (cause != EACCES && cause != TB_OS_IN_USE) return cause;
        if (GetFileAttributesW(new_name) & FILE_ATTRIBUTE_READONLY && tb_os_exists(to)) return cause;
        if (milliseconds > 1024) return TB_OS_IN_USE;
        Sleep(milliseconds);
    }
}

int tb_os_remove(const char *path) {
    return cause_of(DeleteFileW(WIDE(path)));
}

int tb_os_make_folder(const char *path) {
    return cause_of(CreateDirectoryW(WIDE(path), NULL));
}

int tb_os_check_writable(const char *folder) {
    if (!tb_os_is_folder(folder)) return ENOTDIR;
    HANDLE handle;
    const int cause = open_handle(folder, FILE_ADD_FILE, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, &handle);
    if (!cause) CloseHandle(handle);
    return cause;
}

int tb_os_list(const char *folder, void (*visit)(const char *name, void *context), void *context) {
    wchar_t *pattern = WIDE(folder);
    if (!*pattern) return ENAMETOOLONG;
    wcscat(pattern, pattern[wcslen(pattern) - 1] == L'\\' ? L"*" : L"\\*");
    WIN32_FIND_DATAW entry;
    HANDLE listing = FindFirstFileW(pattern, &entry);
    if (listing == INVALID_HANDLE_VALUE) return cause_of(false);
    char name[TB_PATH_MAX];
    do
        if (narrow(entry.cFileName, name) == 0) visit(name, context);
    while (FindNextFileW(listing, &entry));
    return cause_of(FindClose(listing));
}

#endif
