/// A compute plan as one HTML page, without scripts or outside files.
#ifndef TENON_CLI_PLAN_PAGE_H
#define TENON_CLI_PLAN_PAGE_H

#include "plan/document.h"

tn_status plan_page_write(json_t* document, const char* title, const char* path, tn_message* why);

#endif
