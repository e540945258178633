#!/bin/bash
# nginx is a proxy for a server that is sometimes slow, and meanwhile busy with other clients.
source "$(dirname "$0")/lib.sh"

back_end=$(free_port)
serve "$back_end" faulty_server "$back_end" threads sleep
until busy=$(free_port) && ((busy != port)); do :; done
start_nginx "upstream back_end { server 127.0.0.1:$back_end; keepalive 16; }
    server {
        listen 127.0.0.1:$port;
        location / {
            proxy_pass http://back_end; proxy_http_version 1.1; proxy_set_header Connection '';
        }
    }
    server { listen 127.0.0.1:$busy; return 200 'ok\\n'; }"
load_http "$port" 8
load_http "$busy" 8 1
judge '.kind == "timer" and .comm == "handler"'
