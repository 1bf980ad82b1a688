// Gives a sandbox's programs the network of OpenShell 0.1: names resolve into 198.18.0.0/15, each connection goes to
// the stand-in's proxy, and one that the policy denies fails with EACCES. STAND_IN_PROXY is "PORT LOGIN".
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define FIRST_ADDRESS 0xC6120002u
#define MAX_NAMES 1024

static char *names[MAX_NAMES];
static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static int proxy_port;
static char login[128];

__attribute__((constructor)) static void find_proxy(void) {
  const char *proxy = getenv("STAND_IN_PROXY");
  if (proxy) sscanf(proxy, "%d %127s", &proxy_port, login);
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **result) {
  struct addrinfo wanted = hints ? *hints : (struct addrinfo){0};
  struct in_addr address;
  if (!name || !*name || wanted.ai_flags & AI_NUMERICHOST || !strcmp(name, "localhost") || strchr(name, ':') ||
      inet_aton(name, &address))
    return REAL(getaddrinfo)(name, service, hints, result);

  unsigned index = 0;
  pthread_mutex_lock(&names_lock);
  while (index < MAX_NAMES && names[index] && strcmp(names[index], name)) index++;
  if (index < MAX_NAMES && !names[index]) names[index] = strdup(name);
  pthread_mutex_unlock(&names_lock);
  if (index == MAX_NAMES) return EAI_FAIL;

  address.s_addr = htonl(FIRST_ADDRESS + index);
  wanted.ai_flags = (wanted.ai_flags & ~AI_ADDRCONFIG) | AI_NUMERICHOST;
  return REAL(getaddrinfo)(inet_ntoa(address), service, &wanted, result);
}

// Asks the proxy for a tunnel on the caller's own socket. It reads no byte past the end of the answer.
static int tunnel(int fd, const char *host, int port) {
  struct sockaddr_in proxy = {AF_INET, htons(proxy_port), {htonl(INADDR_LOOPBACK)}};
  char answer[256] = "";
  int flags = fcntl(fd, F_GETFL), length = 0;
  fcntl(fd, F_SETFL, flags & ~O_NONBLOCK);
  if (REAL(connect)(fd, (struct sockaddr *)&proxy, sizeof proxy) == 0) {
    dprintf(fd, "CONNECT %s:%d HTTP/1.1\r\nProxy-Authorization: Basic %s\r\n\r\n", host, port, login);
    while (length < 255 && !strstr(answer, "\r\n\r\n") && TEMP_FAILURE_RETRY(read(fd, answer + length, 1)) == 1) length++;
  }
  fcntl(fd, F_SETFL, flags);
  return !strncmp(answer, "HTTP/1.1 200", 12);
}

int connect(int fd, __CONST_SOCKADDR_ARG to, socklen_t size) {
  int family = to.__sockaddr__->sa_family, type = 0;
  unsigned address = family == AF_INET ? ntohl(to.__sockaddr_in__->sin_addr.s_addr) : 0;
  int outside = family == AF_INET6 ? !IN6_IS_ADDR_LOOPBACK(&to.__sockaddr_in6__->sin6_addr) : address && address >> 24 != 127;
  if (!outside) return REAL(connect)(fd, to, size);

  getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
  if (family == AF_INET && type == SOCK_STREAM) {
    unsigned index = address - FIRST_ADDRESS;
    const char *host = index < MAX_NAMES && names[index] ? names[index] : inet_ntoa(to.__sockaddr_in__->sin_addr);
    if (tunnel(fd, host, ntohs(to.__sockaddr_in__->sin_port))) return 0;
  }
  errno = EACCES;
  return -1;
}
